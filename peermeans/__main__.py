"""`python -m peermeans` is the `peermeans` command."""

from peermeans.launch.cli import main

if __name__ == "__main__":
    main()
