"""`python -m confide.cli`, for where the `confide` script is not on the path."""

from confide.cli import main

if __name__ == "__main__":
    main(prog_name="confide")
