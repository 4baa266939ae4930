"""`negotiate serve`, as an entry point for `ray job submit`."""

import sys

from negotiation.cli import main

if __name__ == "__main__":
    main(["serve", *sys.argv[1:]])
