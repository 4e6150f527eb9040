from cladecast.cli.main import main

main()
