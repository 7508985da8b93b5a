"""For launchers: `torchrun -m lmlab.scripts pretrain`."""

from .cli import main

main()
