from noircode.cli import main

main()
