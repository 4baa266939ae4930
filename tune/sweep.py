"""`negotiate sweep`, as an entry point for `ray job submit`."""

import sys

from negotiation.cli import main

if __name__ == "__main__":
    main(["sweep", *sys.argv[1:]])
