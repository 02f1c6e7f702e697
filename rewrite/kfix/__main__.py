"""`python -m kfix`."""

from kfix.cli.main import main

raise SystemExit(main())
