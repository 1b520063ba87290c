"""Who handed in what: a folder, or a zip as Moodle and Canvas give it."""
