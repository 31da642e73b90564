from capgate_kg.cli import main

main()
