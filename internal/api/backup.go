package api

// Backup is a backup that the daemon has just made.
type Backup struct {
	// File is the text to keep.
	File string `json:"file"`
	// Incomplete says why the database could not be read. The file then holds this member's own copy, and no history.
	Incomplete string `json:"incomplete,omitempty"`
}

// Restore starts a cluster of one from a backup.
type Restore struct {
	Enrolment
	// File is the text of the backup.
	File string `json:"file"`
}
