"""What is known of a pair of texts, whatever file they came from: alignment, edits, likeness, augmentation."""
