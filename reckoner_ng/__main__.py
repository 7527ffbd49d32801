from reckoner_ng.cli.main import main

main()
