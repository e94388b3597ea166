"""Result classes, findings and storage. No PyMC here, so a saved result opens fast."""
