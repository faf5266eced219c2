import sys

from jaxfs.cli import main

sys.exit(main())
