"""Questions written as text: one grammar, one list of forms, and the answers that a discrete network gives."""
