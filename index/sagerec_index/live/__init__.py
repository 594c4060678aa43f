"""What has happened since training: events and changes to the catalogue."""
