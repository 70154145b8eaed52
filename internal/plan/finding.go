package plan

// Finding is something that the operator should know.
type Finding struct {
	Code     Code     `json:"code"`
	Severity Severity `json:"severity"`
	Message  string   `json:"message"`
	Remedy   string   `json:"remedy"`
}

// Code names a kind of finding. Scripts and alerts rely on it.
type Code string

// Severity says how much a finding matters.
type Severity string

// DNS is at risk while any finding is critical.
const (
	Info     Severity = "info"
	Warning  Severity = "warning"
	Critical Severity = "critical"
)
