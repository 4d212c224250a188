"""Text processing: search terms, dates, secret masking, token counts and transcript parsing."""
