// Package chaos runs real daemons and a real API server under faults: a seeded
// storm whose record package check judges, and a benchmark of single faults.
//
// Both run in network namespaces of their own, with no route out. They need no
// root where the kernel lets users make namespaces.
package chaos
