package cluster

import (
	"bufio"
	"debug/elf"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestOnlyAnAbortFromWithinIsHeldAgainstTheLog(t *testing.T) {
	t.Parallel()
	if file := os.Getenv("TEST_ABORTS_FILE"); file != "" {
		abortLog(file).watch()
		fmt.Println("watching")
		if _, err := os.Stdin.Read(make([]byte, 1)); err == nil {
			_ = syscall.Tgkill(os.Getpid(), syscall.Gettid(), syscall.SIGABRT) // As abort(3) does.
		}
		time.Sleep(time.Minute)
		return
	}
	for fromWithin, want := range map[bool]int64{true: 1, false: 0} {
		aborts := abortLog(filepath.Join(t.TempDir(), "aborts"))
		child := exec.CommandContext(t.Context(), "/proc/self/exe", "-test.run=^"+t.Name()+"$")
		child.Env = append(os.Environ(), "TEST_ABORTS_FILE="+string(aborts))
		in, err := child.StdinPipe()
		require.NoError(t, err)
		out, err := child.StdoutPipe()
		require.NoError(t, err)
		require.NoError(t, child.Start())
		_, err = bufio.NewReader(out).ReadString('\n')
		require.NoError(t, err)

		if fromWithin {
			_, err = fmt.Fprintln(in)
		} else {
			err = child.Process.Signal(syscall.SIGABRT)
		}
		require.NoError(t, err)
		require.Error(t, child.Wait())
		assert.Equal(t, want, aborts.count(), "from within: %t", fromWithin)
	}
}

// A weak symbol that nothing defines is a call to address 0, which ends the process in silence and is never counted.
func TestAFailedAssertionOfDqliteHasItsHandler(t *testing.T) {
	program, err := elf.Open("/proc/self/exe")
	require.NoError(t, err)
	defer program.Close()
	symbols, err := program.DynamicSymbols()
	require.NoError(t, err)

	undefined := slices.ContainsFunc(symbols, func(s elf.Symbol) bool { return s.Name == "dqlite_fail" && s.Section == elf.SHN_UNDEF })
	assert.False(t, undefined)
}
