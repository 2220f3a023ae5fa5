"""What every kind of model shares: errors, labels, numbers, state codes and files."""
