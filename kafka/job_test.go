package kafka

import (
	"errors"
	"os/exec"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirstream/weir/driver"
	"github.com/weirstream/weir/dstream"
	"github.com/weirstream/weir/formats"
	"github.com/weirstream/weir/formats/avro"
	"github.com/weirstream/weir/internal/clustertest"
	"github.com/weirstream/weir/internal/kafkatest"
	"github.com/weirstream/weir/internal/registrytest"
)

func TestMain(m *testing.M) { clustertest.Main(m) }

// copyJob returns brokers, and a function that starts testdata/copy on one checkpoint.
func copyJob(t *testing.T) (*kafkatest.Cluster, func(flags ...string) *clustertest.Process) {
	c := kafkatest.StartFake(t, kfake.SeedTopics(3, "from", "to"))
	program, checkpoint := clustertest.Build(t, "kafka/testdata/copy"), t.TempDir()
	return c, func(flags ...string) *clustertest.Process {
		flags = append(flags, "--broker", c.Addrs[0], "--checkpoint", checkpoint, "--interval", "20ms", "--ui", "off")
		return clustertest.Run(t, exec.Command(program, flags...))
	}
}

// killAt starts a job and kills it at its nth request of a kind, which the broker then carries out or not.
func killAt(c *kafkatest.Cluster, start func() *clustertest.Process, key kmsg.Key, nth int, carryOut bool) *clustertest.Process {
	started := make(chan *clustertest.Process, 1)
	c.Fake.ControlKey(key.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
		if nth--; nth > 0 {
			return nil, nil, false
		}
		job := <-started
		job.Kill()
		<-job.Done()
		if carryOut {
			c.Fake.DropControl()
			return nil, nil, false
		}
		return nil, errors.New("dropped"), true
	})
	job := start()
	started <- job
	return job
}

func TestAJobKilledAtEachStepCopiesEachMessageOnce(t *testing.T) {
	c, start := copyJob(t)
	values := numbered(30_000, 8)
	copy(values, values[100:200]) // equal messages are still two
	for partition := range 3 {
		c.Produce("from", int32(partition), values[partition*10_000:][:10_000]...)
	}
	slowly := func() *clustertest.Process { return start("--set", "operators.from.max_rate=5000") }
	for _, key := range []kmsg.Key{kmsg.EndTxn, kmsg.Produce, kmsg.AddPartitionsToTxn, kmsg.Fetch} {
		for _, carryOut := range []bool{true, false} {
			require.NotZero(t, killAt(c, slowly, key, 3, carryOut).Wait())
		}
	}
	start("--drain").Succeeds()

	copied := c.Values("to")
	require.Len(t, copied, len(values))
	require.True(t, slices.Equal(slices.Sorted(slices.Values(values)), slices.Sorted(slices.Values(copied))))
	require.Equal(t, map[int32]int64{0: 10_000, 1: 10_000, 2: 10_000}, c.GroupOffsets("copy", "from"))
}

func TestLatestHoldsThroughACrashBeforeAnyMessage(t *testing.T) {
	c, start := copyJob(t)
	c.Produce("from", 0, "old")
	killAt(c, func() *clustertest.Process { return start("--latest") }, kmsg.OffsetCommit, 1, false).Wait()
	c.Produce("from", 0, "while down")
	start("--latest", "--drain").Succeeds()
	require.Equal(t, []string{"while down"}, c.Values("to"))
}

func TestARegistryOutageWhileEncodingLosesNoRow(t *testing.T) {
	type row struct {
		Text string `avro:"text"`
	}
	const schema = `{"type":"record","name":"Row","fields":[{"name":"text","type":"string"}]}`
	c, server := kafkatest.Start(t), registrytest.Start(t)
	from, to := c.Topic(1), c.Topic(1)
	c.Produce(from, 0, `{"Text":"a"}`, `{"Text":"b"}`)
	cluster, encode := Brokers(c.Addrs...), avro.Encoder[row](server.Registry, to, schema)

	server.Down.Store(true)
	settings := driver.Defaults()
	settings.Checkpoint, settings.Drain, settings.OnError = t.TempDir(), true, "set-aside"
	require.NoError(t, driver.Run(t.Context(), "encode", settings, struct{}{}, func(job *dstream.Job, _ struct{}) error {
		dstream.Read(job, Values(cluster, from, formats.JSON[row]())).WriteTo(Sink(cluster, to, nil, func(r row) ([]byte, error) {
			server.Down.Store(server.Requests.Load() < 2)
			return encode(r)
		}))
		return nil
	}))
	require.Len(t, c.Consume(to), 2)
	require.Equal(t, []row{{"a"}, {"b"}}, newReader(t, valueSource(cluster, to, avro.Format[row](server.Registry))).batch())
}
