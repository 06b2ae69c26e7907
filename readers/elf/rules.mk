LIBS += -ldeflate
