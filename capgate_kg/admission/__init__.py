"""The rules that join a policy to its ledger: admits, approvals, plans and releases."""
