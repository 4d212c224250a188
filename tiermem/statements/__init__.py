"""The sentences that last: picking them out of a user's turns, and telling when one has changed."""
