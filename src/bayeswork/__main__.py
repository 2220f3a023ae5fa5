from bayeswork.cli.app import main

main()
