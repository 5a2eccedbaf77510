"""From labelled files to a model bundle; `pipeline` names the stages in order."""
