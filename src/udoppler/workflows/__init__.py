"""The public calls. They import torch only when they need it."""
