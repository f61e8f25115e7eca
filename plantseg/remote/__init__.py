"""Images that lie elsewhere: on web servers, or in S3 or Google Cloud Storage."""
