"""Has a writer draft what a file of corrections lacks, and makes such files from FAQs and logs."""
