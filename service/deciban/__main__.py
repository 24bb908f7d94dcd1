from deciban.cli.main import main

main()
