"""The `sagerec` command. The service's workers import this module again, so it imports nothing itself."""


def main() -> None:
    from sagerec.cli.app import run

    run()


if __name__ == "__main__":
    main()
