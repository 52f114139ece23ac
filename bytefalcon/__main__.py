"""`python -m bytefalcon`."""

from bytefalcon.cli.main import main

raise SystemExit(main())
