"""How each older format of the ledger becomes the next."""
