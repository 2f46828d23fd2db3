"""From a folder of WAV files, laid out as site/class/take.wav, to a model that classifies new ones.

python examples/wav_folder.py RECORDINGS NEW_RECORDINGS OUT_FOLDER [MINUTES]
"""

import logging
import sys
from pathlib import Path

import udoppler

logging.basicConfig(format="%(message)s")
logging.getLogger("udoppler").setLevel(logging.INFO)
recordings, new_recordings, out = map(Path, sys.argv[1:4])

tracks = udoppler.read(recordings)
print(udoppler.inspect(tracks))
model = udoppler.train(tracks, minutes=float(sys.argv[4]) if len(sys.argv) > 4 else 5)
print(model)
model.save(out / "model")
print(udoppler.load(out / "model").predict(new_recordings))
