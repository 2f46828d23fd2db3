"""Networks. Each is built from `(image shape, outputs, **options)`, and maps images to logits."""

from udoppler.nn.networks.alexnet import AlexNet, SmallAlexNet
from udoppler.nn.networks.base import Network
from udoppler.nn.networks.base_cnn import BaseCnn
from udoppler.nn.networks.residual import Residual
from udoppler.nn.networks.resnet import ResNet18
from udoppler.nn.networks.tcn import Tcn

NETWORKS: dict[str, type[Network]] = {
    "alexnet": AlexNet,
    "base-cnn": BaseCnn,
    "residual": Residual,
    "resnet18": ResNet18,
    "small-alexnet": SmallAlexNet,
    "tcn": Tcn,
}
