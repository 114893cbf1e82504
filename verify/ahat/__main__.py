from ahat.cli.main import main

main()
