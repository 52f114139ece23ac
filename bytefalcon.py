"""Run ByteFalcon from a clone: `python bytefalcon.py --help`."""

from bytefalcon.cli.main import main

if __name__ == "__main__":
    raise SystemExit(main())
