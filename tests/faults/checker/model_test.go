package main

import (
	"strings"
	"testing"

	"github.com/anishathalye/porcupine"
)

func write(kind string, key int, value int64, outcome string, start, end int64) operation {
	return operation{Kind: kind, Key: key, Value: value, Outcome: outcome, Start: start, End: end}
}

func read(rows table, start, end int64) operation {
	return operation{Kind: "read", Rows: rows, Start: start, End: end}
}

func TestVerdicts(t *testing.T) {
	first := write("insert", 0, 5, "done", 0, 1)
	slow := write("update", 0, 6, "done", 2, 9)
	doubtful := write("update", 0, 6, "unknown", 2, 3)
	cases := []struct {
		name    string
		isGood  bool
		history []operation
	}{
		{"reads beside a write", true, []operation{first, slow, read(table{5}, 3, 4), read(table{6}, 5, 6)}},
		{"a doubtful write lands late", true, []operation{first, doubtful, read(table{5}, 4, 5), read(table{6}, 6, 7)}},
		{"a doubtful write never lands", true, []operation{first, doubtful, read(table{5}, 4, 5)}},
		{"true refusals", true, []operation{first, write("insert", 0, 6, "refused", 2, 3), write("delete", 1, 0, "refused", 2, 3)}},
		{"an acknowledged write is lost", false, []operation{first, read(table{}, 2, 3)}},
		{"a read goes back in time", false, []operation{first, slow, read(table{6}, 3, 4), read(table{5}, 5, 6)}},
		{"a retry meets its own row", false, []operation{write("insert", 0, 5, "refused", 0, 1)}},
		{"a deleted row returns", false, []operation{first, write("delete", 0, 0, "done", 2, 3), read(table{5}, 4, 5)}},
		{"a write is applied twice", false, []operation{
			first, slow, read(table{6}, 3, 4), write("update", 0, 7, "done", 5, 6), read(table{6}, 7, 8)}},
		{"a snapshot is torn between tablets", false, []operation{
			first, write("insert", 1, 6, "done", 2, 3), read(table{0, 6}, 0, 4)}},
	}
	for _, c := range cases {
		if porcupine.CheckOperations(model, toPorcupine(c.history)) != c.isGood {
			t.Errorf("%s: linearizable should be %v", c.name, c.isGood)
		}
	}
}

func TestMalformedHistories(t *testing.T) {
	for _, text := range []string{
		``,
		`{"kind": "read"`,
		`{"kind": "read", "row": []}`,
		`{"kind": "read", "start": 2, "end": 1}`,
		`{"kind": "merge", "outcome": "done"}`,
		`{"kind": "insert"}`,
		`{"kind": "insert", "outcome": "done", "key": 8}`,
	} {
		if _, err := parse(strings.NewReader(text)); err == nil {
			t.Errorf("accepted %s", text)
		}
	}
}
