from plantseg.cli.app import main

main()
