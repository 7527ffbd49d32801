"""Pure decisions: which releases, in what order, and what each needs."""
