import sys

from autocf.cli import main

sys.exit(main())
