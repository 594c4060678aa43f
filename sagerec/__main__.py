"""The `sagerec` command. The service's workers import this module again, so it imports nothing itself."""


def main() -> None:
    from sagerec.cli import app

    app.main()


if __name__ == "__main__":
    main()
