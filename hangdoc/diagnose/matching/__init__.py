"""Match signatures against a snapshot, and give the result a fingerprint."""
