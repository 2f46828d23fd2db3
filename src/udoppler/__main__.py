"""`python -m udoppler`, which is also what `torchrun -m udoppler` starts."""

from udoppler.cli import main

main()
