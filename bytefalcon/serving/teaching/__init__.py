"""What the page does: it takes in files and answers, shows guesses, learns, and gives files back."""
