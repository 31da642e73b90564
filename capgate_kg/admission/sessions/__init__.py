"""What a policy keeps of a session, how it reads that back, and what people are shown of it."""
