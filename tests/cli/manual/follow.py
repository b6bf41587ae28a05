"""Usage: follow.py PAGE quick|slow. test_manual.py runs this in new namespaces."""

import sys

from blocks import examples_of
from notes import NOTES
from reader import Reader, enter_private_network

page, pace = sys.argv[1:]
enter_private_network()
Reader().follow(examples_of(page), NOTES.get(page, []), slow_too=pace == "slow")
