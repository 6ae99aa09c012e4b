//go:build exercise

// Exercise 3. Edit exercise.go; the README has the task.
package main

import "example.com/bonuslab/workshop/exercises"

func main() { exercises.Outbox(register) }
