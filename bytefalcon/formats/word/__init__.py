"""Word documents (ECMA-376): their paragraphs, the examples in their tracked changes, and tracking ours."""
