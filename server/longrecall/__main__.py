from longrecall.cli import main

main()
