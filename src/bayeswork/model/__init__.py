"""What every layer shares: nodes, labels, numbers, evidence, questions and errors."""
