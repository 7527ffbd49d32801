"""Each of these rules finds one kind of fault, and says what each flag would do about it."""
