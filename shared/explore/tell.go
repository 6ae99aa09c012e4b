package explore

import "slices"

// tell adds a consumer's steps to the story.
func (r *run) tell(i int, steps ...Step) {
	for _, s := range steps {
		s.Consumer = consumerName(i)
		c := &r.consumers[i]
		s.input = c.job.number
		s.try = c.job.began
		r.record(c, s)
		if s.implied && !s.Resumed {
			r.tellLoneCommit(s)
		} else {
			r.story = append(r.story, s)
		}
	}
}

// tellLoneCommit tells it only if something has come between it and its statement.
func (r *run) tellLoneCommit(s Step) {
	statement := len(r.story) - 1
	for r.story[statement].Consumer != s.Consumer {
		statement--
	}
	if statement == len(r.story)-1 && s.Fault == "" && s.Result == "" && s.WaitsFor == "" {
		reply := &r.story[statement].reply
		reply.Committed = true
		reply.Changes = slices.Concat(reply.Changes, s.reply.Changes) // of deferred triggers
		return
	}
	r.story[statement].Result += ", not yet committed"
	r.story = append(r.story, s)
}
