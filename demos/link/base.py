"""What every link offers. Files go through a command's streams, so a board needs no SFTP."""
