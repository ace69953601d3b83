import sys

from uvkbench.cli import main

sys.exit(main())
