from phiq.cli import main

main()
