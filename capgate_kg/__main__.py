from capgate_kg.cli import program

program()
