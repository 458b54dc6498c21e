"""`python -m nbtools`: a chat in the terminal."""

if __name__ == "__main__":
    from .terminal.command import main

    raise SystemExit(main())
